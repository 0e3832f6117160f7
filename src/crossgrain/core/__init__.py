"""What every engine needs: errors, seeds, workers, progress and safe text."""
