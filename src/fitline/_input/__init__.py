"""The one way in: any container to a Column, and Columns to the points of fits."""
