"""The methods of the thesis that rank inputs, units and weights on the training rows. No default uses them."""
