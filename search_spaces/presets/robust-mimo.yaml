# gramnet beside DilNet and Bayes, on channels that are new in every frame.
name: robust-mimo
signal:
  modulations: [bpsk, qpsk, 8psk, 16qam]
  symbols: 128
  samples_per_symbol: 8
  rx: 4
  channel: per_frame
  snr_db: {min: -10, max: 10, step: 2}
frames: {train: 8000, val: 250, test: 250}
train:
  tx: {grid: [2, 4]}
test:
  snr_db: {grid: {min: -10, max: 10, step: 4}}
methods:
  gramnet: {model: gramnet}
  dilnet: {model: dilnet, width: 0.5}
  bayes: {model: bayes, when: {tx: 2}}     # given the channel; 4x4 has too many symbol vectors
parameters:
  epochs: 4
  lr: {values: [3e-3, 1e-2, 3e-2]}
search: {trials: 3, pruner: none, condition: {tx: 4}}
seeds: 5
baseline: dilnet
