# pointset beside KD-GSENet and Bayes, all trained on a mix of noise shapes and tested on six.
name: robust-noise
signal:
  modulations: [bpsk, 4ask, qpsk, oqpsk, 8psk, 16qam, 32qam, 64qam]
  symbols: 1000
  ebn0_db: {min: -7, max: 5}
  beta: {values: [1, 2, 5]}
frames: {train: 600, val: 300, test: 100}
test:
  beta: {grid: [0.7, 1, 1.5, 2, 5, 8]}
  ebn0_db: {grid: {min: -7, max: 2, step: 1}}
methods:
  pointset: {model: pointset, fresh_frames: true, epochs: 250}
  pointset-600: {model: pointset, epochs: 20}      # the same 600 frames a class in each epoch
  kd-gsenet:                                       # as tuned by gsenet-accuracy
    {model: gsenet, pixels: 48, width: 0.25, extent: 2, reflect: true, epochs: 10, batch_size: 64, lr: 8e-3}
  bayes: {model: bayes}
seeds: 5
baseline: bayes
