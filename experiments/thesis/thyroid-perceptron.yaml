# Table 6.12's perceptron. The thesis does not say how it was trained, and never mentions scaling its inputs.
data: thyroid
evaluation: {repeats: 6}
models:
  - {name: perceptron-unscaled, kind: mlp, hidden: [8], optimizer: conjugate-gradient, scaling: none}
  - {name: perceptron-quasi-newton, kind: mlp, hidden: [8], optimizer: bfgs}
  # Two checks of that reading: NLDA trained like the first perceptron, and table 6.11's odd value of J3.
  - {name: nlda-unscaled, parts: [network], hidden: [8], optimizer: conjugate-gradient, criterion: J1, scaling: none, rule: nearest-mean}
  - {name: gradient-J3-unscaled, parts: [network], hidden: [8], optimizer: gradient, criterion: J3, scaling: none, rule: nearest-mean}
