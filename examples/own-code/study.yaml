# Every stage is replaced by code from network.py and radio.py. docs/extending.md has the contracts.
name: own-code
signal:
  modulations: [bpsk, qpsk, ./radio.py:star8]
  symbols: 128
  snr_db: {min: 4, max: 16}
  noise: ./radio.py:bursts
  duty: {min: 0.3, max: 1}                  # an argument of bursts, drawn for each frame
  impairment: ./radio.py:amplifier
frames: {train: 300, val: 100, test: 200}
test:
  snr_db: {grid: [4, 10, 16]}
  duty: {grid: [0.1, 1]}
methods:
  focal: {loss: ./network.py:focal, gamma: {values: [0.5, 1, 2]}}
  plain: {loss: cross_entropy}
parameters:
  model: ./network.py:PointNet
  features: ./radio.py:compressed
  augment: [flip, ./radio.py:time_shift]
  optimizer: ./network.py:nesterov
  knee: 2                                   # an argument of compressed
  lr: {min: 0.02, max: 0.2, log: true}
  epochs: 6
search: {trials: 3}
seeds: 3
baseline: plain
metrics: [./network.py:worst_recall]
