"""The rules for carrying history over from an earlier recipe's fingerprints to today's."""
