"""The result types, and the methods of LineFit."""
