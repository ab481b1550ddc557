"""The general reader, which finds the telling lines of output that no parser knows."""
