"""What drills and scenarios act with: HTTP, shell, files, SQL, the browser and the agent, and the assertions."""
