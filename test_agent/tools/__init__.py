"""What steps act with: HTTP, the shell, files, SQL, the browser, probes and the agent."""
