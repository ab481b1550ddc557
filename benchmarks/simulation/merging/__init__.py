"""The same world, with the check required, known flakes quarantined and `warpwatch run`."""
