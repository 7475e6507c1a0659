"""Small functions over arrays, compiled by Numba, and the autograd wrappers around them."""
