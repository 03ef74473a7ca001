"""A campaign: a study that runs detached on a cluster's head, while a laptop follows it."""
