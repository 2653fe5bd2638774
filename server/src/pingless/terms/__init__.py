"""A study's terms: what a volunteer is told and agrees to."""

from pingless.terms.consent import BACKUP_DAYS, INVITATION_CODE, LATE_UPLOAD_DAYS, Terms, trial_terms

__all__ = ["BACKUP_DAYS", "INVITATION_CODE", "LATE_UPLOAD_DAYS", "Terms", "trial_terms"]
