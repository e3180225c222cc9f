# §7.2.2: glucose alone.
data: {name: pima, features: [glu]}
evaluation: {repeats: 5}
models:
  - {name: net, parts: [network], hidden: [5], criterion: J1, optimizer: conjugate-gradient, inner_steps: 10, rule: nearest-mean}
