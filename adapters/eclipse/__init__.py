"""Eclipse: its objectives and templates, the shell that runs inside it, and that shell loaded through pythonnet."""
