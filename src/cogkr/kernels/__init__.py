"""Array kernels. Each fused CPU form has a plain torch form, which is its test oracle."""
