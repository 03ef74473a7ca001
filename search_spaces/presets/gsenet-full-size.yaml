# KD-GSENet paper: one network at full size, trained as long as a laptop can bear.
name: gsenet-full-size
signal:
  modulations: [bpsk, 4ask, qpsk, oqpsk, 8psk, 16qam, 32qam, 64qam]
  symbols: 1000
  ebn0_db: {min: -7, max: 5}
frames: {train: 600, val: 25, test: 200}
test:
  ebn0_db: -1
parameters:
  model: gsenet
  pixels: 224
  width: 1
  extent: 2
  reflect: true
  epochs: 2
  batch_size: 16
  lr: 5e-4
seeds: 1
sizes:
  paper:                          # the paper's recipe; it gives no number of epochs
    frames: {val: 200}
    test: {ebn0_db: {grid: {min: -7, max: 2, step: 1}}}
    parameters: {extent: 2.5, reflect: false, epochs: 30, batch_size: 32, lr: 3e-4, schedule: constant}
    seeds: 5
