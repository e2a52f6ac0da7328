"""The reward model and the propensity model.

An arm is whatever was chosen for a case: an action, or a person. A learner takes a training
sample and returns a model, which is a function from a design matrix to a (cases, arms) array.
"""
