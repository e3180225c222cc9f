# §7.2.2: the two inputs that the thesis keeps.
data: {name: pima, features: [glu, age]}
evaluation: {repeats: 5}
models:
  - {name: net, parts: [network], hidden: [5], criterion: J1, optimizer: conjugate-gradient, inner_steps: 10, rule: nearest-mean}
