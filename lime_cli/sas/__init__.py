"""From a SAS program to a spec."""
