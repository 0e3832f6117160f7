"""How columns are read: the decisions on real tables, and their cost."""
