"""What an auditor can ask of an output folder: verify, explain, diff, restore, replay and prune."""
