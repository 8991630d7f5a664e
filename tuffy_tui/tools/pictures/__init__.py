"""Getting pictures from files, the clipboard, the camera and the screen, in a form that models take."""
