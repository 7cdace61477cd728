"""Text to trees and back. Knows nothing of names or types."""
