# §3.2 of the committee paper. It does not state its split; this is UCI's.
data: abalone
evaluation: {repeats: 10}
models:
  - {name: op-elm, kind: op-elm, preset: toolbox}
  - {name: default, kind: committee}
  - name: perceptron
    kind: sklearn
    estimator: MLPRegressor
    params: {hidden_layer_sizes: [10], activation: tanh, solver: lbfgs, alpha: 1, max_iter: 300}
