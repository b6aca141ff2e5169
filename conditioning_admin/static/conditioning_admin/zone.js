// Tells the server the reader's time zone. The sign-in page does so before any time is shown.
document.cookie =
  `conditioning_admin_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;
