"""What is said of all the queries together: summaries and gates, gathered chunk by chunk."""
