"""What only the thesis needs: alternating training, its optimisers and curvatures, and the perceptron beside them."""
