// Calls the API while it is being installed.
await fetch("https://api.acme.example/installed");
