"""Loading of files and named datasets into a Dataset."""

from gafs.data.dataset import Dataset, Reading
from gafs.data.loading import load, load_with_schema

__all__ = ["Dataset", "Reading", "load", "load_with_schema"]
