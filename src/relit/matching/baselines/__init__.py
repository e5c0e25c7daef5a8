"""The matchers of the paper and the thesis, to compare the default with."""
