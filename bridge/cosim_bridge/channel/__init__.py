"""The V2V channel: packets, their fates and their ledger."""
