"""Drawing a stratified sample of entries to be answered, and what the answers say of all the rows."""
