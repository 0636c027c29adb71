"""Caption cues, and the speaker turns that they make, for files and feeds alike."""
