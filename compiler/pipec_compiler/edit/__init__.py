"""Operations that give text edits."""
