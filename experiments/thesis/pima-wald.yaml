# Tables 7.3 to 7.5: the order in which inputs leave.
data: pima
evaluation: {repeats: 20}
models:
  - {name: net, parts: [network], hidden: [5], criterion: J1, optimizer: conjugate-gradient, inner_steps: 10, rule: nearest-mean}
selection: {inputs: wald, units: none, exhaustive: true}
