# GSENet, DilNet, the small models and Bayes under adversarial attacks, beside jamming of equal power.
name: robust-attacks
signal:
  modulations: [bpsk, qpsk, 8psk, 16qam]
  symbols: 256
  snr_db: 10
frames: {train: 1000, val: 200, test: 100}
test:
  attack: {grid: [none, jamming, universal, fgsm, blackbox, pgd]}
  psr_db: {grid: [-25, -20, -10]}
methods:
  kd-gsenet: {model: gsenet, pixels: 32, width: 0.25, extent: 2, batch_size: 64, lr: 6e-3}
  dilnet: {model: dilnet, width: 0.5, stride: 1, lr: 1e-2}
  dilnet-adversarial: {model: dilnet, width: 0.5, stride: 1, lr: 1e-2, adversary: pgd, adversary_psr_db: -20}
  pointset: {model: pointset}
  gramnet: {model: gramnet}
  cyclonet: {model: cyclonet}
  bayes: {model: bayes}
parameters: {fresh_frames: true, epochs: 4}
seeds: 3
baseline: dilnet
