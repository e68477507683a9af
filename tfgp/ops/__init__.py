"""PyTensor Ops, each beside its pullback. Nothing here knows about genes."""
