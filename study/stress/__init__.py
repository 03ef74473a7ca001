"""Finding where a study's winners break."""
