// Single elements of any type: reals, or integers if INTEGER_ELEMENTS.

#if INTEGER_ELEMENTS
typedef long element;
#define read_element read_integer
#define write_element write_integer
#else
typedef number element;
#define read_element read_real
#define write_element write_real
#endif

#define ITEM_INDEX (GROUP_INDEX * GROUP_SIZE + LOCAL_INDEX)
