"""What farout prints, and the Markdown that Prefect keeps."""
