# KD-GSENet paper: accuracy against Eb/N0, and the KD ablation with its confusion matrices.
name: gsenet-accuracy
signal:
  modulations: [bpsk, 4ask, qpsk, oqpsk, 8psk, 16qam, 32qam, 64qam]
  symbols: 1000
  ebn0_db: {min: -7, max: 5}
frames: {train: 600, val: 200, test: 200}
test:
  ebn0_db: {grid: {min: -7, max: 2, step: 1}}
methods:
  kd-gsenet: {model: gsenet, features: kd}
  plain-gsenet: {model: gsenet, features: constellation}
  googlenet: {model: googlenet}
  mobilenet-v3: {model: mobilenet_v3}
  alexnet: {model: alexnet, lr: {values: [5e-4, 2e-3]}}   # it has no batch norm
  paper-recipe:                   # untuned, and without reflections
    {model: gsenet, features: kd, lr: 3e-4, schedule: constant, reflect: false, extent: 2.5}
  bayes: {model: bayes}
parameters:
  pixels: 48
  width: 0.25
  reflect: true
  epochs: 10
  batch_size: 64
  lr: {values: [2e-3, 8e-3]}
  extent: {values: [2, 2.5]}
search: {trials: 4, pruner: none}
seeds: 5
baseline: kd-gsenet
sizes:
  paper:
    parameters: {pixels: 224, width: 1, epochs: 30, batch_size: 32, lr: {min: 1e-4, max: 3e-3, log: true}}
    methods:
      alexnet: {lr: {min: 3e-5, max: 1e-3, log: true}}
    search: {trials: 20, pruner: median}
