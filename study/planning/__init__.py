"""From a study file to a plan, refusing what cannot be run."""
