"""The compiled parts of the search. Plain Python in the package above drives them."""
