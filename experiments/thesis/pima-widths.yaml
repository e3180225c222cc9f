# Figures 7.2 to 7.4.
data: pima
evaluation: {repeats: 20}
models:
  - {name: net, parts: [network], hidden: [5], criterion: J1, optimizer: conjugate-gradient, inner_steps: 10, rule: nearest-mean}
selection: {inputs: none, units: r-curve, widths: [2, 3, 4, 5, 6, 7, 8, 9, 10]}
