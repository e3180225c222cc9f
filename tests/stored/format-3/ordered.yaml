data: {path: rows.csv, target: grade, order: [mild, moderate, severe], group: patient, features: [dose, age, ward]}
evaluation: {split: holdout, repeats: 1}
history: {every: 50}
models:
  - {name: ordered, kind: nlda, hidden: [3], parts: [network, additive, linear]}
  - {name: odds, kind: logistic}
