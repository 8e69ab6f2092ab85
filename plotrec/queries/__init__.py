"""What a trained model can be asked: lists, neighbours, reasons, and to take in more."""
