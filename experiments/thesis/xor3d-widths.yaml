# Figures 7.5 and 7.6.
data: xor3d
evaluation: {repeats: 10}
models:
  - {name: net, parts: [network], hidden: [10], criterion: J1, optimizer: conjugate-gradient, rule: nearest-mean}
selection: {inputs: none, units: r-curve, widths: [5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 25]}
