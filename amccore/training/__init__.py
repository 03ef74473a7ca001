"""Training networks: the loop, and the losses, optimizers and augmentations that it is made of."""
