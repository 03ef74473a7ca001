# What does mismatched noise cost? A small KD-GSENet, trained under two noise shapes and tested under three.
#
# A plain value is used as it is. {grid: [...]} runs every value and compares them.
# {values: [...]} and {min: ..., max: ...} are drawn: per frame in a condition, and per trial under
# parameters. `amcstudy models` lists the parameters, and `amcstudy plan FILE` checks this file.
name: quickstart-noise
signal:                           # the base condition
  modulations: [bpsk, 4ask, qpsk, oqpsk, 8psk, 16qam, 32qam, 64qam]
  symbols: 1000
  ebn0_db: {min: -7, max: 5}      # or snr_db
frames: {train: 300, val: 50, test: 50}   # per class; test: per cell
train:                            # changes to signal; beta is 1 for Laplacian noise, 2 for Gaussian
  beta: {grid: [1, 2]}
test:                             # a key left out keeps its training value
  beta: {grid: [1, 2, 5]}
  ebn0_db: {grid: [-7, -4, -1, 2]}
parameters:
  model: gsenet
  features: kd
  pixels: 32                      # the paper has 224 pixels and width 1
  width: 0.25
  reflect: true
  epochs: 6
  batch_size: 64
  lr: 6e-3
  se_reduction: {values: [2, 4, 16]}
search: {trials: 3}               # per arm
seeds: 3                          # final runs per arm; the intervals are over these
