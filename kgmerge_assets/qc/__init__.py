"""Quality control: the ledger, the checks and the report."""
