! The last arguments of every exchange.
integer(c_int), intent(in), optional :: component_dim ! the dimension that holds the components
integer(c_int), intent(in), optional :: flags
type(c_ptr), intent(in), optional :: stream
integer(c_int), intent(out), optional :: stat
