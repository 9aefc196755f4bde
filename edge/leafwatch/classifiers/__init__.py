"""Fitted classifiers as arrays, and their evaluators. Importing the package lets a model file name them."""

from leafwatch.classifiers.base import Classifier
from leafwatch.classifiers.basis import KernelBasis
from leafwatch.classifiers.composite import ClassTree, OneVsOne, Selection
from leafwatch.classifiers.svm import KernelExpansion, OneVsOneSvm
from leafwatch.classifiers.trees import BoostedTrees, Forest, Trees

__all__ = [
    "BoostedTrees",
    "ClassTree",
    "Classifier",
    "Forest",
    "KernelBasis",
    "KernelExpansion",
    "OneVsOne",
    "OneVsOneSvm",
    "Selection",
    "Trees",
]
