"""The vocabulary of all other packages: stored rows, SQL fragments, the ledger, the manifest and errors."""
