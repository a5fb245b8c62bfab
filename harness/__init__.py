"""From a spec to cells, through Ray, to Parquet and a leaderboard."""
