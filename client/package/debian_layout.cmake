# CPack runs this before it packs. Under /usr, Debian's zsh looks in a folder of its own.
set(zsh ${CPACK_TEMPORARY_DIRECTORY}/programs/usr/share/zsh)
if(EXISTS ${zsh})
  file(RENAME ${zsh}/site-functions ${zsh}/vendor-completions)
endif()
