"""The one adapter that hands Pyomo models and small LPs to HiGHS."""
